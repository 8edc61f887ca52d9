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
