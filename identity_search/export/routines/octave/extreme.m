function y = extreme(x, count, direction)
    % The largest (direction 1) or least entry over the first count axes, or 0 if they are empty.
    [x, shape] = merged_axes(x, count);
    x = padded(x, 0, double(size(x, 1) == 0));
    y = reshape(chosen(any(isnan(x), 1), NaN, direction * max(direction * x, [], 1)), shape);
end
