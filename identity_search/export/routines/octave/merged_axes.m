function [y, shape] = merged_axes(x, count)
    % A matrix whose rows run over the first count axes, and the size of the other axes.
    shape = size(x, count + 1:max(ndims(x), count + 2));
    y = reshape(x, prod(size(x, 1:count)), prod(shape));
end
