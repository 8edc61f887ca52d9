% Sums of exp(a(i) + b(j)) * x(j) over windows, bands and groups, where a or b alone may overflow.

function [blocks, heads, tails] = window_blocks(n, low, high, count)
    % In blocks as long as the window, each window is the tail of one and the head of the next. These are the block of
    % each row, the rows up to the end of each head, and the rows from the start of each tail; 0 where it is empty.
    width = max(high - low, 1);
    blocks = floor(((0:n - 1).' - low) / width);
    first = counts_before(n, low, 1, count);
    middle = min(max(low + width * (1 + floor((0:count - 1).' / width)), 0), n);
    last = counts_before(n, high, 1, count);
    heads = last .* (last > middle);
    tails = (n - first) .* (min(middle, last) > first);
end

function y = window_exponentials(x, low, high, count, a, b)
    [blocks, heads, tails] = window_blocks(size(x, 1), low, high, count);
    y = exponential_totals(x, a, b, heads, blocks);
    y = y + exponential_totals(flip(x, 1), a, flip(b, 1), tails, flip(blocks, 1));
end

function [heads, tails, blocks] = band_halves(band, n, level)
    % For the runs whose ends first fall in one block of 2^(level + 1) rows: the head and the tail of its two halves.
    last = max(band.high - 1, band.low);
    is_split = band.high > band.low & max(floor(log2(bitxor(band.low, last))), 0) == level;
    heads = band.high .* (is_split & last > band.low);
    tails = (n - band.low) .* is_split;
    blocks = floor((0:n - 1).' / 2^level);
end

function y = band_exponentials(band, x, a, b)
    [x, b, y] = deal(rows_at(x, band.order), rows_at(b, band.order), 0);
    for level = 0:nextpow2(size(x, 1))
        [heads, tails, blocks] = band_halves(band, size(x, 1), level);
        y = y + exponential_totals(x, a, b, heads, blocks);
        y = y + exponential_totals(flip(x, 1), a, flip(b, 1), tails, flip(blocks, 1));
    end
end

function prefixes = group_prefixes(groups)
    % As an order within the groups, in which every pair ties.
    prefixes = one_order('<=', 0 * groups.u, 0 * groups.v, groups.u, groups.v);
end

function y = group_exponentials(groups, x, a, b)
    y = order_exponentials(group_prefixes(groups), x, a, b);
end
