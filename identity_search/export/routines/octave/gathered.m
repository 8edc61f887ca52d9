function y = gathered(x, varargin)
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
