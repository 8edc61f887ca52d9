function y = along(x, axis, places)
    % x(:, places, :), for any axis.
    index = repmat({':'}, 1, max(ndims(x), axis));
    index{axis} = places;
    y = x(index{:});
end
