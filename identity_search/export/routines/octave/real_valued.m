function y = real_valued(operation, varargin)
    % As in NumPy, real arguments outside the function's domain give NaN, and not a complex number.
    y = operation(varargin{:});
    if all(cellfun(@isreal, varargin)) && ~isreal(y)
        y = chosen(imag(y) == 0, real(y), NaN);
    end
end
