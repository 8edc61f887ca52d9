% Sums over all the states of some noise: by visiting each, along a ring, and of a Gaussian.

function y = logaddexp(a, b)
    % log(exp(a) + exp(b)), with nothing overflowing.
    gap = abs(a - b);
    gap(a == b) = 0;
    y = max(a, b) + log1p(exp(-gap));
end

function y = run_either(holds, first, second)
    if holds
        y = first();
    else
        y = second();
    end
end

function y = sum_over_states(terms_at, values, shape, width, inner_bits, is_log, one)
    % The sum, or the logsumexp, of the terms at all arrays of these values. Each takes `width` entries.
    entries = prod(shape);
    if entries * log2(numel(values)) + inner_bits + log2(max(width, 1)) > log2(1e11)
        error('fast:reach', 'the sum has to visit %d^%d states, which is out of reach at these sizes', numel(values), entries);
    end
    join = @plus;
    if is_log
        join = @logaddexp;
    end
    y = without_first_axis(states_between(terms_at, values, shape, max(1, 2^18 / max(width, 1)), join, 0, numel(values)^entries));
end

function y = states_between(terms_at, values, shape, most, join, start, stop)
    if stop - start > most
        middle = floor((start + stop) / 2);
        y = join(states_between(terms_at, values, shape, most, join, start, middle), ...
                 states_between(terms_at, values, shape, most, join, middle, stop));
    else
        digits = mod(floor((start:stop - 1).' ./ numel(values) .^ (0:prod(shape) - 1)), numel(values));
        y = fold_by_pairs(join, terms_at(reshape(values(digits + 1), [stop - start, shape])));
    end
end

function x = fold_by_pairs(join, x)
    % One row for all, in their order, with one call for each level of a tree.
    while size(x, 1) > 1
        paired = 2 * floor(size(x, 1) / 2);
        x = cat(1, join(along(x, 1, 1:2:paired), along(x, 1, 2:2:paired)), along(x, 1, paired + 1:size(x, 1)));
    end
end

function y = without_first_axis(x)
    y = permute(x, [2:ndims(x), 1]);
end

function y = run_logtransfer(bonds)
    % log trace(exp(bonds(1)) * exp(bonds(2)) * ...). The product is held as its logarithm, entry by entry.
    if size(bonds, 1) == 0
        y = sum(along(along(bonds, 2, 1), 3, 1), 1);
    else
        whole = fold_by_pairs(@log_product, bonds);
        y = -Inf;
        for at = 1:size(whole, 2)
            y = logaddexp(y, along(along(whole, 2, at), 3, at));
        end
    end
    shape = size(bonds);
    y = reshape(y, [shape(4:end), 1, 1]);
end

function y = log_product(left, right)
    y = -Inf;
    for at = 1:size(left, 3)
        y = logaddexp(y, along(left, 3, at) + along(right, 2, at));
    end
end

function y = run_logdet(matrix)
    % log det of a symmetric matrix along the first two axes, and -Inf unless it is positive definite.
    shape = size(matrix);
    y = NaN([shape(3:end), 1, 1], class(matrix));
    for at = 1:numel(y)
        page = matrix(:, :, at);
        if all(isfinite(page(:)))
            values = eig((page + page.') / 2);
            if ~any(values ~= 0 & abs(values) < eps(class(values)) * max(values))  % else a sign is not known
                y(at) = sum(log(max(values, 0)));
            end
        end
    end
end
