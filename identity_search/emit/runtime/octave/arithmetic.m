% Weights, and functions of entries as NumPy has them.

function result = times_weight(value, weight)
    % The product, or an error if the weight makes it overflow.
    result = weight * value;
    if all(isfinite(value(:))) && ~all(isfinite(result(:)))
        error('fast:overflow', ['a weight takes the result beyond the range of floats. ', ...
            'Write the formula with mean in place of sum to get the normalised value']);
    end
end

function y = choose_where(condition, holds, fails)
    % One value where the condition holds and the other elsewhere, even if the one that is discarded is NaN.
    shape = joint_size(size(condition), size(holds), size(fails));
    condition = repeat_to(condition, shape);
    holds = repeat_to(holds, shape);
    y = repeat_to(fails, shape);
    y(condition) = holds(condition);
    if isa(holds, 'single')
        y = single(y);
    end
end

function y = larger(a, b)
    % max, which by itself would pass over a NaN.
    y = choose_where(isnan(a) | isnan(b), NaN, max(a, b));
end

function y = smaller(a, b)
    y = -larger(-a, -b);
end

function y = real_valued(operation, varargin)
    % As in NumPy, real arguments outside the function's domain give NaN, and not a complex number.
    y = operation(varargin{:});
    if all(cellfun(@isreal, varargin)) && ~isreal(y)
        y = choose_where(imag(y) == 0, real(y), NaN);
    end
end

function y = cube_root(x)
    y = nthroot(x, 3);
end

function y = centre_of(x, count)
    % A value amid the entries of the first count axes: the median of the finite ones in a sample.
    [x, shape] = merged_axes(x, count);
    sample = x(1:1 + floor(size(x, 1) / 64):end, :);  % the median of 64 is within about a sixth of the spread
    middle = floor(sum(isfinite(sample), 1) / 2);
    y = rows_at(pad_rows(sort(choose_where(isfinite(sample), sample, NaN), 1), 0, 1), middle);
    y = reshape(choose_where(isnan(y), 0, y), shape);
end
