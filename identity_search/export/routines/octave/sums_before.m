function y = sums_before(x, start, step, count)
    % Row i is the sum of the rows before start + step * i, both counted from 0.
    y = along(cumsum(padded(x, 1, 0), 1), 1, counts_before(size(x, 1), start, step, count) + 1);
end
