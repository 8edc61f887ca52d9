% Running sums, windows, decay and chunked products. None subtracts, so an entry outside a range has no effect.

function counts = counts_before(total, start, step, count)
    % How many places of an axis of this length lie before each bound start + step * i.
    counts = min(max(start + step * (0:count - 1).', 0), total);
end

function counts = counts_from(total, start, step, count)
    counts = total - counts_before(total, start, step, count);
end

function counts = window_counts(total, low, high, step, count)
    counts = counts_before(total, max(low, high), step, count) - counts_before(total, low, step, count);
end

function y = sums_before(x, start, step, count)
    % Row i is the sum of the rows before start + step * i, both counted from 0.
    y = along(prefix_totals(x), 1, counts_before(size(x, 1), start, step, count) + 1);
end

function y = prefix_totals(x)
    % Row p + 1 is the sum of the first p rows. A single would stop growing in a long sum.
    y = cast(cumsum(pad_rows(double(x), 1, 0), 1), class(x));
end

function y = sums_from(x, start, step, count)
    % Row i is the sum of the rows from start + step * i on, both counted from 0.
    y = sums_before(flip(x, 1), size(x, 1) - start, -step, count);
end

function y = window_sums(x, low, high, step, count)
    % With blocks as long as the window, each window is the tail of one block and the head of the next.
    n = size(x, 1);
    width = high - low;
    if width <= 0 || isempty(x)
        y = zeros(with_rows(x, count), class(x));
    elseif width > n  % every window reaches an end
        from_the_start = counts_before(n, low, step, count) == 0;
        y = choose_where(from_the_start, sums_before(x, high, step, count), sums_from(x, low, step, count));
    else
        blocks = floor(n / width) + 3;
        parts = reshape(pad_rows(x, width, (blocks - 1) * width - n), width, blocks, []);
        tails = flip(cumsum(flip(parts(:, 1:end - 1, :), 1), 1), 1);
        heads = cumsum(pad_rows(parts(1:end - 1, 2:end, :), 1, 0), 1);
        windows = reshape(tails + heads, with_rows(x, (blocks - 1) * width));
        y = along(windows, 1, counts_before(n + width, low + width, step, count) + 1);
    end
end

function y = decay_sums_before(x, start, count, g, is_rate)
    % Row i is the sum over j < start + i of g^(start + i - 1 - j) * x(j). No negative power of g is formed.
    % If g is a rate, exp(g * steps) stands for g^steps.
    n = size(x, 1);
    g = reshape(g, [1, size(g)]);
    if nargin > 4 && is_rate
        decay = @(steps) exp(g .* steps);
    else
        decay = @(steps) g.^steps;
    end
    y = pad_rows(x, 1, 0) .* ones(size(g));
    for span = 2.^(0:nextpow2(n + 1) - 1)
        y = y + pad_rows(decay(span) .* along(y, 1, 1:n + 1 - span), span, 0);
    end
    beyond = max(start + (0:count - 1).' - n, 0);
    y = along(y, 1, counts_before(n, start, 1, count) + 1) .* decay(beyond);
end

function y = decay_sums_from(x, start, count, g, varargin)
    % Row i is the sum over j >= start + i of g^(j - start - i) * x(j).
    y = flip(decay_sums_before(flip(x, 1), size(x, 1) - start - count + 1, count, g, varargin{:}), 1);
end

function [totals, tops] = run_totals(x, tops, groups)
    % Row p + 1 is the sum of exp(top) .* x over the first p rows of its group, over exp of the largest of those tops.
    n = size(x, 1);
    totals = x .* ones(size(groups));
    tops = tops .* ones(size(groups));
    for span = 2.^(0:nextpow2(n) - 1)
        earlier = [1:span, 1:n - span];
        joins = (1:n).' > span & groups == along(groups, 1, earlier);
        low = along(tops, 1, earlier);
        top = max(low, tops);
        totals = choose_where(joins, along(totals, 1, earlier) .* exp(low - top) + totals .* exp(tops - top), totals);
        tops = choose_where(joins, top, tops);
    end
    totals = pad_rows(totals, 1, 0);
    tops = pad_rows(tops, 1, 0);
end

function y = exponential_totals(x, a, b, reach, groups)
    % Row i is the sum over the first reach(i) rows j of exp(a(i) + b(j)) * x(j), within the last group among them.
    top = max(real(b), -realmax(class(b)));
    [totals, tops] = run_totals(x .* exp(b - top), top, groups);
    y = rows_at(totals, reach) .* exp(choose_where(reach > 0, a + rows_at(tops, reach), 0));
end

function y = exponentials_before(x, start, count, a, b)
    n = size(x, 1);
    y = exponential_totals(x, a, b, counts_before(n, start, 1, count), zeros(n, 1));
end

function y = exponentials_from(x, start, count, a, b)
    n = size(x, 1);
    y = exponential_totals(flip(x, 1), a, flip(b, 1), counts_from(n, start, 1, count), zeros(n, 1));
end

function y = chunked_products(q, k, v, direction, gap, g)
    % Row i is the sum of g^(i - gap - j) * (q(i, :) * k(j, :).') * v(j, :) over j <= i - gap; mirrored for direction -1.
    if nargin < 6
        g = 1;
    end
    g = reshape(g, [1, 1, size(g)]);
    if direction < 0
        one_page = @(q, k, v, g) flip(chunked_page(flip(q, 1), flip(k, 1), flip(v, 1), gap, g), 1);
    else
        one_page = @(q, k, v, g) chunked_page(q, k, v, gap, g);
    end
    y = each_page(one_page, size(q, 1), size(v, 2), q, k, v, g);
end

function y = chunked_page(q, k, v, gap, g)
    % Within a chunk of rows, a masked product. Earlier chunks act through the sum of their outer products of k and v.
    longest = 64;  % longer chunks gain nothing from BLAS, and waste more above the diagonal
    y = zeros(size(q, 1), size(v, 2), class(v));
    state = zeros(size(k, 2), size(v, 2), class(v));
    for first = 1:longest:size(q, 1) - gap
        rows = first:min(first + longest - 1, size(q, 1) - gap);
        at = (1:numel(rows)).';
        scores = tril((q(rows + gap, :) * k(rows, :).') .* g.^abs(at - at.'));
        finite = v(rows, :);
        nans = cumsum(0 * finite, 1);  % the zeros of the mask would carry a nan to earlier rows
        finite(nans ~= 0) = 0;
        y(rows + gap, :) = scores * finite + nans + g.^at .* (q(rows + gap, :) * state);
        state = g^numel(rows) * state + (g.^(numel(rows) - at) .* k(rows, :)).' * v(rows, :);
    end
end
