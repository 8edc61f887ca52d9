function y = lagged_sums(c, x, varargin)
    % The sum over j of c(start + outer * i + inner * j) * x(j), on as many leading axes as there are lags.
    % A lag is [start, outer, inner, is_cyclic, the number of i]. Outside its axes c is zero, unless it is cyclic.
    lags = vertcat(varargin{:});
    leading = 1:size(lags, 1);
    counts = lags(:, 5).';
    starts = lags(:, 1).' + (size(x, leading) - 1) .* (lags(:, 3).' > 0) - (counts - 1) .* (lags(:, 2).' < 0);
    rest = numel(leading) + 1:max([ndims(c), ndims(x), numel(leading) + 1]);
    shape = [counts, joint_size(size(c, rest), size(x, rest))];
    y = zeros(shape, class(x));
    if isempty(c) || isempty(x) || isempty(y)
        return
    end
    for axis = leading
        if lags(axis, 3) > 0
            x = flip(x, axis);
        end
        if lags(axis, 4)
            c = along(c, axis, mod(starts(axis) + (1 - size(x, axis):counts(axis) - 1), size(c, axis)) + 1);
            starts(axis) = size(x, axis) - 1;
        end
    end
    % Up to 64 slices take about as long as an FFT, and keep a NaN or a huge value out of the other sums.
    if min([prod(counts), prod(size(c, leading)), prod(size(x, leading))]) <= 64
        y = sliced_convolution(y, c, x, starts);
    else
        y = fourier_convolution(c, x, starts, counts);
    end
    for axis = find(lags(:, 2).' < 0)
        y = flip(y, axis);
    end
end
