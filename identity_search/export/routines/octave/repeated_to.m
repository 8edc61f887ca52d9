function y = repeated_to(x, shape)
    % Repeated along its axes of length 1.
    for axis = 1:numel(shape)
        if size(x, axis) == 1 && shape(axis) ~= 1
            x = along(x, axis, ones(1, shape(axis)));
        end
    end
    y = x;
end
