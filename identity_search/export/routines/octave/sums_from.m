function y = sums_from(x, start, step, count)
    % Row i is the sum of the rows from start + step * i on, both counted from 0.
    y = sums_before(flip(x, 1), size(x, 1) - start, -step, count);
end
