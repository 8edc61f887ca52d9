% Indexing and broadcasting on any number of axes.

function y = along(x, axis, places)
    % x(:, places, :), for any axis.
    index = repmat({':'}, 1, max(ndims(x), axis));
    index{axis} = places;
    y = x(index{:});
end

function shape = with_rows(x, count)
    % The size of x, with another number of rows.
    shape = size(x);
    shape(1) = count;
end

function shape = joint_size(varargin)
    % The size that arrays of these sizes broadcast to.
    shape = ones(1, max([2, cellfun(@numel, varargin)]));
    for at = 1:numel(varargin)
        own = find(varargin{at} ~= 1);
        shape(own) = varargin{at}(own);
    end
end

function y = repeat_to(x, shape)
    % Repeated along its axes of length 1.
    for axis = 1:numel(shape)
        if size(x, axis) == 1 && shape(axis) ~= 1
            x = along(x, axis, ones(1, shape(axis)));
        end
    end
    y = x;
end

function [y, shape] = merged_axes(x, count)
    % A matrix whose rows run over the first count axes, and the size of the other axes.
    shape = size(x, count + 1:max(ndims(x), count + 2));
    y = reshape(x, prod(size(x, 1:count)), prod(shape));
end

function y = pad_rows(x, before, after)
    % With rows of zeros at both ends.
    y = cat(1, zeros(with_rows(x, before), class(x)), x, zeros(with_rows(x, after), class(x)));
end

function y = rows_at(x, places)
    % The rows at these places, counted from 0, for each batch by itself.
    lanes = with_rows(x, 1);
    index = places + 1 + size(x, 1) * reshape(0:prod(lanes) - 1, lanes);
    y = reshape(x(index), size(index));
end

function y = gather_entries(x, varargin)
    % The entries at these places, counted from 0, one for each axis, taken modulo its length.
    index = 1;
    for axis = 1:numel(varargin)
        index = index + mod(varargin{axis}, size(x, axis)) * prod(size(x, 1:axis)) / size(x, axis);
    end
    if isempty(x)
        y = zeros(size(index), class(x));
    else
        y = reshape(x(index), size(index));
    end
end
