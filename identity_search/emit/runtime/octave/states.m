% Linear recurrences whose state is several numbers.

function y = run_recurrence(a, b, start, count, rank, batches, gaps, ~)
    % One step after the other. The coefficients have so many axes of batches, and start may be empty.
    shape = size(b);
    groups = prod(size(a, 1:batches + 1)) / max(size(a, 1), 1);
    side = 1;
    order = size(a, batches + 2);
    if rank == 2
        [side, order] = deal(order, 1);
    end
    if isempty(start)
        start = zeros([order, shape(2:end)], class(b));
    end
    y = cat(1, start, b);
    if ~isempty(b) && order > 0
        a = reshape(a, [], groups, side, order * side);
        is_gap = false;
        if ~isempty(gaps)
            is_gap = reshape(gaps == '1', [], side).';
        end
        y = reshape(y, size(y, 1), groups, side, []);
        for group = 1:groups
            for t = 1:shape(1)
                matrix = reshape(a(min(t, end), group, :, :), side, []);
                terms = matrix .* reshape(y(t + order - 1:-1:t, group, :, :), 1, order * side, []);
                terms(repmat(is_gap & matrix == 0, [1, 1, size(terms, 3)])) = 0;
                y(t + order, group, :, :) = y(t + order, group, :, :) + reshape(sum(terms, 2), 1, 1, side, []);
            end
        end
    end
    skipped = order * (count == shape(1));
    y = reshape(y(skipped + (1:count), :), [count, shape(2:end)]);
end
