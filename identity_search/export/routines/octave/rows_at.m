function y = rows_at(x, places)
    % The rows at these places, counted from 0, for each batch by itself.
    lanes = with_rows(x, 1);
    index = places + 1 + size(x, 1) * reshape(0:prod(lanes) - 1, lanes);
    y = reshape(x(index), size(index));
end
