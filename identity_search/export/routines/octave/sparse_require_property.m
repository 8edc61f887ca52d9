function sparse_require_property(x, name, declared)
    % Floats may miss symmetry by rounding: by half of their digits.
    switch declared
        case 'symmetric'
            holds = abs(nonzeros(x - x.')) <= sqrt(eps(class(x))) * max([0; abs(nonzeros(x))]);
        case 'hollow'
            holds = nnz(diag(x)) == 0;
        otherwise
            holds = nonzeros(x) == 1;
    end
    if ~all(holds)
        error('fast:property', '%s is declared %s, but it is not', name, declared);
    end
end
