% Convolution and correlation: by slices where an axis is short, and otherwise by FFT.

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
    % Up to 64 slices take about as long as an FFT.
    if min([prod(counts), prod(size(c, leading)), prod(size(x, leading))]) <= 64
        y = sliced_convolution(y, c, x, starts);
    else
        y = cast(fourier_convolution(double(c), double(x), starts, counts, eps(class(x))^0.575), class(x));
    end
    for axis = find(lags(:, 2).' < 0)
        y = flip(y, axis);
    end
end

function y = sliced_convolution(y, c, x, starts)
    % Add the sum over j of c(start + i - j) * x(j) to y, with a loop over whichever of i, j and the lag has fewest values.
    leading = 1:numel(starts);
    if prod(size(c, leading)) < prod(size(x, leading))
        [c, x] = deal(x, c);
    end
    by_rows = prod(size(y, leading)) < prod(size(x, leading));
    if by_rows
        [looped, summed] = deal(size(y, leading), leading);
    else
        [looped, summed] = deal(size(x, leading), []);
    end
    [of_c, of_x, of_y] = deal(repmat({':'}, 1, max([ndims(y), numel(starts)])));
    at = cell(size(leading));
    for place = 1:prod(looped)
        [at{:}] = ind2sub([looped, 1], place);
        for axis = leading
            shift = starts(axis) + 1;
            if by_rows
                of_y{axis} = at{axis};
                of_x{axis} = max(1, shift + at{axis} - size(c, axis)):min(size(x, axis), shift + at{axis} - 1);
            else
                of_x{axis} = at{axis};
                of_y{axis} = max(1, at{axis} - shift + 1):min(size(y, axis), at{axis} - shift + size(c, axis));
            end
            of_c{axis} = shift + of_y{axis} - of_x{axis};
        end
        if ~any(cellfun(@isempty, of_c))
            terms = c(of_c{:}) .* x(of_x{:});
            for axis = summed
                terms = sum(terms, axis);
            end
            y(of_y{:}) = y(of_y{:}) + terms;
        end
    end
end

function y = fourier_convolution(c, x, starts, counts, tolerance)
    % The sum over j of c(start + i - j) * x(j). The error of an FFT is the same for every entry, so those whose terms
    % are too small beside it are summed directly, and so are those that meet an infinity.
    meets = @(test) fourier_sums(1 * test(c), ones(size(x)), starts, counts) + ...
        fourier_sums(ones(size(c)), 1 * test(x), starts, counts) > 0;
    [is_nan, is_inf] = deal(false);
    if ~all(isfinite(c(:))) || ~all(isfinite(x(:)))
        [is_nan, is_inf] = deal(meets(@isnan), meets(@isinf));
    end
    [finite_c, finite_x] = deal(choose_where(isfinite(c), c, 0), choose_where(isfinite(x), x, 0));
    [y, bound] = fourier_sums(finite_c, finite_x, starts, counts);
    is_lost = ~(abs(y) >= bound / tolerance & isfinite(y));
    if nnz(is_lost) > 200  % fewer are summed sooner than their terms are measured
        is_empty = fourier_sums(1 * (finite_c ~= 0), 1 * (finite_x ~= 0), starts, counts) == 0;
        [magnitudes, own] = fourier_sums(abs(finite_c), abs(finite_x), starts, counts);
        y(is_empty) = 0;
        is_lost = is_lost & ~is_empty & ~(magnitudes - own >= bound / tolerance & isfinite(y));
    end
    marks = (is_lost | is_inf) & ~is_nan;
    ends = find(diff([0; any(marks(:, :), 2); 0]));
    for run = reshape(ends, 2, [])
        shifts = [run(1) - 1, zeros(1, numel(starts) - 1)];
        again = sliced_convolution(zeros(with_rows(y, run(2) - run(1))), c, x, starts + shifts);
        y(run(1):run(2) - 1, :) = again(:, :);
    end
    y = choose_where(is_nan, NaN, y);
end

function [y, bound] = fourier_sums(c, x, starts, counts)
    % With a bound on the error in each batch, on axes so long that nothing wraps round.
    [squares_c, squares_x] = deal(abs(c).^2, abs(x).^2);
    is_real = isreal(c) && isreal(x);
    are_integers = isequal(c, round(c)) && isequal(x, round(x));
    for axis = 1:numel(starts)
        total = 2^nextpow2(size(c, axis) + size(x, axis) - 1);
        c = fft_along(c, total, axis);
        x = fft_along(x, total, axis);
    end
    y = c .* x;
    for axis = find(size(y, 1:numel(starts)) > 1)
        y = ifft(y, [], axis);
    end
    if is_real
        y = real(y);
    end
    largest = abs(y);
    for axis = 1:numel(starts)
        largest = max(largest, [], axis);
        [squares_c, squares_x] = deal(sum(squares_c, axis) / size(y, axis), sum(squares_x, axis));
    end
    bound = 8 * eps * (largest + sqrt(squares_c) .* sqrt(squares_x));  % only tones that cancel have more
    if are_integers  % a count may yet be compared with 0
        y = round(y);
    end
    y = slice_axes(y, starts, counts);
end

function y = fft_along(x, total, axis)
    % fft(x, total, axis), which Octave refuses on an axis of length 1.
    if size(x, axis) == 1
        y = along(x, axis, ones(1, total));
    else
        y = fft(x, total, axis);
    end
end

function x = slice_axes(x, starts, counts)
    % On each leading axis, counts entries from starts on, counted from 0, with zeros beyond both ends.
    for axis = 1:numel(starts)
        places = starts(axis) + (1:counts(axis));
        places(places < 1 | places > size(x, axis)) = size(x, axis) + 1;
        x = along(cat(axis, x, zeros(size(along(x, axis, 1)), class(x))), axis, places);
    end
end
