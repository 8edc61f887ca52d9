% From what a caller passes to the arrays that a program computes with.

function x = as_float(x)
    % Integer types would saturate.
    if ~isfloat(x)
        x = double(x);
    end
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
