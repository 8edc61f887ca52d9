% From what a caller passes to the arrays that a program computes with.

function x = as_float(x)
    % Integer types would saturate.
    if ~isfloat(x)
        x = double(x);
    end
end

function require_unwrapped(inputs, limits)
    % For each class of integers, limits has the largest entry on which the function computes as with real numbers.
    name = strrep(class(inputs{1}), 'logical', 'bool');
    if isfield(limits, name) && all(cellfun(@(x) isa(x, class(inputs{1})), inputs))
        if ~limits.(name) || any(cellfun(@(x) any(abs(double(x(:))) > limits.(name)), inputs))
            error('fast:type', 'on %s the function wraps, truncates or has another meaning than this identity', name);
        end
    end
end

function varargout = from_origin(varargin)
    % Integers that doubles would round, such as nanoseconds since 1970, measured from the least of them.
    varargout = varargin;
    if all(cellfun(@(x) isa(x, 'int64') && ~isempty(x) && all(x(:) > 0), varargin))
        origin = min(cellfun(@(x) min(x(:)), varargin));
        varargout = cellfun(@(x) x - origin, varargin, 'UniformOutput', false);
    end
end

function x = without_unit_axes(x, places)
    lengths = [size(x), ones(1, max(places))];
    if any(lengths(places) ~= 1)
        error('fast:shape', 'an input must have length 1 along the axes %s', mat2str(places));
    end
    lengths(places) = [];
    x = reshape(x, [lengths, 1]);
end

function x = round_to(x, dtype, one)
    % The nearest floats of this type, in the class of one. MATLAB lacks the 16-bit types.
    x = double(x);
    if strcmp(dtype, 'float32')
        x = one * double(single(x));
        return
    end
    [~, exponent] = log2(x);
    if strcmp(dtype, 'float16')
        unit = 2 .^ (max(exponent, -13) - 11);
        x(abs(x) >= 65520) = Inf * x(abs(x) >= 65520);
    else
        unit = 2 .^ (exponent - 8);
    end
    x = x ./ unit;
    x = one * unit .* (round(x) - sign(x) .* (mod(abs(x), 2) == 0.5));  % a half goes to the even side
end

function x = masked_entries(mask, x)
    x = choose_where(mask ~= 0, x, 0);
end

function x = nan_where(mask, x, refuses_others)
    refuse_entries(x, 'the result', refuses_others, 0);
    x = choose_where(mask, NaN, x);
end

function x = infinity_where(mask, x, side)
    x = choose_where(mask, side * Inf, x);
end

function x = is_nan(x, one)
    x = one * isnan(x);
end

function x = is_infinite(x, one)
    x = one * isinf(x);
end

function one = unit_of(varargin)
    % The number 1, in single precision if any of the inputs is.
    one = 1;
    if any(cellfun(@(x) isa(x, 'single'), varargin))
        one = single(1);
    end
end

function value = as_size(value, name)
    if ~isscalar(value) || value ~= round(value)
        error('fast:size', '%s must be an integer', name);
    end
    value = double(value);
end

function require_dense(x, declaration)
    if issparse(x)
        error('fast:sparse', 'an input is sparse, but this identity is for a dense one. Declare it as "%s"', declaration);
    end
end

function require_real(x, name)
    if any(imag(x(:)))
        error('fast:complex', '%s has complex entries, and this identity is for real ones. Declare it complex', name);
    end
end

function require_property(x, name, declared)
    % Floats may miss symmetry or a zero sum by rounding: by half of their digits.
    slack = 0;
    if isfloat(x)
        slack = sqrt(eps(class(x)));
    end
    switch declared
        case 'symmetric'
            holds = abs(x - x.') <= slack * max(abs(x(:)));
        case 'centered'
            holds = abs(sum(x, 1)) <= slack * sum(abs(x), 1);
        case 'hollow'
            holds = diag(x) == 0;
        case 'binary'
            holds = x == 0 | x == 1;
        otherwise
            holds = numel(unique(x)) == numel(x);
    end
    if ~all(holds(:))
        error('fast:property', '%s is declared %s, but it is not', name, declared);
    end
end
