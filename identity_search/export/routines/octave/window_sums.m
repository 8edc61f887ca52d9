function y = window_sums(x, low, high, step, count)
    % With blocks as long as the window, each window is the tail of one block and the head of the next.
    n = size(x, 1);
    width = high - low;
    if width <= 0 || isempty(x)
        y = zeros(with_rows(x, count), class(x));
    elseif width > n  % every window reaches an end
        from_the_start = counts_before(n, low, step, count) == 0;
        y = chosen(from_the_start, sums_before(x, high, step, count), sums_from(x, low, step, count));
    else
        blocks = floor(n / width) + 3;
        parts = reshape(padded(x, width, (blocks - 1) * width - n), width, blocks, []);
        tails = flip(cumsum(flip(parts(:, 1:end - 1, :), 1), 1), 1);
        heads = cumsum(padded(parts(1:end - 1, 2:end, :), 1, 0), 1);
        windows = reshape(tails + heads, with_rows(x, (blocks - 1) * width));
        y = along(windows, 1, counts_before(n + width, low + width, step, count) + 1);
    end
end
