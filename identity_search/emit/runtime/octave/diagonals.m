% Windows along diagonals.

function y = diagonal_windows(~, sizes, ~, ~, terms)
    % Entry (i, j) is the sum of terms(t, rows - i + j) over i <= t < i + width.
    [rows, columns, width] = deal(sizes(1), sizes(2), sizes(3));
    sums = window_sums(terms, 0, width, 1, rows);
    y = zeros([rows, columns, size(terms, 3:max(3, ndims(terms)))], class(terms));
    for i = 1:rows * (columns > 0)
        y(i, :, :) = sums(i, rows - i + (1:columns), :);
    end
end
