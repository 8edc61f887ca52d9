% Powers of a product of matrices, page by page: 'times' the last array, 'whole', the 'diagonal' or the 'trace'.

function count = exact_quotient(top, bottom)
    % 0 if there is a remainder. The power is then not used.
    count = (mod(top, bottom) == 0) * top / bottom;
end

function y = take_power(count, form, varargin)
    [rows, columns] = power_size(form, varargin);
    page = @(varargin) in_range(@(f) power_of_page(count, form, f), form, varargin);
    y = each_page(page, rows, columns, varargin{:});
end

function y = list_powers(first, slope, len, form, varargin)
    % With the exponents first + slope * t along a new third axis. A negative one counts as 0.
    [rows, columns] = power_size(form, varargin);
    counts = max(first + slope * (0:len - 1), 0);
    page = @(varargin) in_range(@(f) powers_of_page(counts, form, f), form, varargin);
    y = each_page(page, rows, columns * len, varargin{:});
    y = reshape(y, [rows, columns, len, size(y, 3:max(3, ndims(y)))]);
end

function y = sparse_take_power(count, marks, varargin)
    % Times the last array. The factors that have a 1 in marks are sparse.
    y = in_range(@(f) sparse_steps(count, marks, f), 'times', varargin);
end

function y = sparse_steps(count, marks, factors)
    y = factors{end};
    for at = repmat(numel(marks):-1:1, 1, max(count, 0))
        if marks(at) == '1'
            y = sparse_times_dense(factors{at}, y);
        else
            y = factors{at} * y;
        end
    end
end

function y = sparse_list_powers(first, slope, len, marks, varargin)
    counts = max(first + slope * (0:len - 1), 0);
    parts = varargin(end);
    for count = 1:max(counts)
        parts{count + 1} = sparse_take_power(1, marks, varargin{1:end - 1}, parts{count});
    end
    y = cat(3, parts{1}(:, :, []), parts{counts + 1});
end

function y = in_range(apply, form, arrays)
    % A step may leave the range of floats where the whole power would not. The start is then scaled by a power of 2.
    y = apply(arrays);
    scale = sqrt(realmin(class(y)));
    is_lost = ~isfinite(y);
    if strcmp(form, 'times') && (any(is_lost(:)) || all(abs(y(:)) <= scale))
        if ~any(is_lost(:))
            [scale, is_lost] = deal(1 / scale, ~is_lost);
        end
        scaled = apply([arrays(1:end - 1), {arrays{end} * scale}]);
        is_lost = is_lost & isfinite(scaled);
        y(is_lost) = scaled(is_lost) / scale;
    end
end

function [rows, columns] = power_size(form, arrays)
    [rows, columns] = size(power_part(form, sparse(size(arrays{1}, 1), size(arrays{end}, 2))));
end

function y = power_part(form, y)
    if strcmp(form, 'diagonal')
        y = y((1:size(y, 1) + 1:numel(y)).');
    elseif strcmp(form, 'trace')
        y = sum(diag(y));
    end
end

function y = powers_of_page(counts, form, factors)
    % Side by side.
    is_applied = strcmp(form, 'times');
    if is_applied
        [x, factors] = deal(factors{end}, factors(1:end - 1));
    else
        [x, factors] = deal(full(eye(size(factors{1}, 1))), {right_product(factors)});
    end
    parts = {power_part(form, x)};
    for count = 1:max(counts)
        if count == 1 && ~is_applied % a product with the identity would spread a nan
            x = factors{1};
        else
            x = right_product([factors, {x}]);
        end
        parts{count + 1} = power_part(form, x);
    end
    y = [parts{1}(:, []), parts{counts + 1}];
end

function y = power_of_page(count, form, factors)
    % Step by step if that is quicker, and else by squaring on the thinnest side.
    is_applied = strcmp(form, 'times');
    [side, cut] = min(cellfun(@(x) size(x, 1), factors(1:end - is_applied)));
    if count < 2 || (is_applied && count * size(factors{end}, 2) < side)
        y = powers_of_page(max(count, 0), form, factors);
        return
    end
    core = factors{cut};
    for at = [cut + 1:numel(factors) - is_applied, 1:cut - 1]
        core = core * factors{at};
    end
    left = right_product([factors(1:cut - 1), {core^(count - 1)}]);
    if is_applied
        y = left * right_product(factors(cut:end));
        return
    end
    right = factors{cut};
    for at = cut + 1:numel(factors)
        right = right * factors{at};
    end
    if strcmp(form, 'whole')
        y = left * right;
    elseif strcmp(form, 'diagonal')
        y = sum(left .* right.', 2);
    else
        y = sum(sum(left .* right.'));
    end
end

function y = right_product(factors)
    y = factors{end};
    for at = numel(factors) - 1:-1:1
        y = factors{at} * y;
    end
end
