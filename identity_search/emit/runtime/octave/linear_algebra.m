% Linear algebra on the first two axes, page by page.

function c = pages(a, b)
    % The matrix product of each page of a with the same page of b.
    c = zeros(size(a, 1), size(b, 2), size(a, 3), class(a));
    for page = 1:size(a, 3)
        c(:, :, page) = a(:, :, page) * b(:, :, page);
    end
end

function y = each_page(operation, rows, columns, varargin)
    % An operation on matrices, with a result of this size, for each page of its operands. Pages broadcast.
    shapes = cellfun(@(x) [1, 1, size(x, 3:max(3, ndims(x)))], varargin, 'UniformOutput', false);
    shape = joint_size(shapes{:});
    operands = cellfun(@(x) repeat_to(x, shape), varargin, 'UniformOutput', false);
    y = zeros([rows, columns, shape(3:end)], class(varargin{1}));
    for page = 1:prod(shape)
        matrices = cellfun(@(x) x(:, :, page), operands, 'UniformOutput', false);
        y(:, :, page) = operation(matrices{:});
    end
end

function y = without_core(x)
    % Drop the first two axes, which have length 1.
    shape = size(x);
    y = reshape(x, [shape(3:end), 1, 1]);
end

function y = matrix_solve(a, b)
    y = each_page(@mldivide, size(a, 2), size(b, 2), a, b);
end

function y = matrix_inv(a)
    y = each_page(@inv, size(a, 2), size(a, 1), a);
end

function y = matrix_det(a)
    y = each_page(@det, 1, 1, a);
end

function y = matrix_pinv(a)
    y = each_page(@pinv, size(a, 2), size(a, 1), a);
end
