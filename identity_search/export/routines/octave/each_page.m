function y = each_page(operation, rows, columns, varargin)
    % An operation on matrices, with a result of this size, for each page of its operands. Pages broadcast.
    shapes = cellfun(@(x) [1, 1, size(x, 3:max(3, ndims(x)))], varargin, 'UniformOutput', false);
    shape = joint_size(shapes{:});
    operands = cellfun(@(x) repeated_to(x, shape), varargin, 'UniformOutput', false);
    y = zeros([rows, columns, shape(3:end)], class(varargin{1}));
    for page = 1:prod(shape)
        matrices = cellfun(@(x) x(:, :, page), operands, 'UniformOutput', false);
        y(:, :, page) = operation(matrices{:});
    end
end
