% Solving by factors that several steps share, by substitution, and for many shifts. See shared/shifts.py for the limits.

function factors = lu_factors(a)
    [low, high, order] = lu(a);
    factors = struct('low', low, 'high', high, 'order', order);
end

function x = lu_solve(factors, b)
    x = factors.high \ (factors.low \ (factors.order * b));
end

function x = lu_solve_transposed(factors, b)
    x = factors.order.' * (factors.low.' \ (factors.high.' \ b));
end

function y = lu_inv(factors)
    y = lu_solve(factors, full(eye(size(factors.low))));
end

function y = lu_det(factors)
    y = det(factors.order) * prod(diag(factors.high));
end

function y = lu_log_abs_det(factors)
    y = sum(log(abs(diag(factors.high))));
end

function x = triangular_solve(a, b, is_lower, is_unit, is_transposed)
    x = each_page(@(left, right) page_triangle(left, is_lower, is_unit, is_transposed) \ right, size(a, 2), size(b, 2), a, b);
end

function a = page_triangle(a, is_lower, is_unit, is_transposed)
    % The backslash finds that it is a triangle, and substitutes.
    if is_lower
        a = tril(a);
    else
        a = triu(a);
    end
    if is_unit
        a(1:size(a, 1) + 1:end) = 1;
    end
    if is_transposed
        a = a.';
    end
end

function spectrum = eigen_factors(matrix)
    % The condition number is Inf where there is no good basis of eigenvectors.
    a = double(matrix);
    spectrum = struct('matrix', matrix, 'values', zeros(1, size(a, 1)), 'vectors', a, 'inverse', a, 'condition', Inf);
    if isempty(a) || ~all(isfinite(a(:)))
        return
    end
    scales = sqrt(abs(diag(a)));
    if all(all(abs(a - a') <= 64 * eps(class(matrix)) * (scales * scales.' + abs(a))))
        [~, order] = sort(sum(a ~= 0, 2));
        [vectors, values] = eig(a(order, order) / 2 + a(order, order)' / 2);
        vectors(order, :) = vectors;
        inverse = vectors';
    else
        [vectors, values] = eig(a);
        [inverse, ~] = inv(vectors);
    end
    condition = sqrt(max(sum(abs(inverse).^2, 2)));
    if condition < 1e5
        spectrum = struct('matrix', matrix, 'values', diag(values).', 'vectors', vectors, 'inverse', inverse, 'condition', condition);
    end
end

function x = shifted_solve(spectrum, scales, shifts, b, is_transposed)
    % The last of the three axes of b is solved for. Its first runs over the matrices, or has length 1.
    [values, hard] = shifted_values(spectrum, scales, shifts);
    [count, n] = size(values);
    [first, second] = deal(spectrum.inverse.', spectrum.vectors.');
    if is_transposed
        [first, second] = deal(spectrum.vectors, spectrum.inverse);
    end
    x = reshape(reshape(b, [], n) * first, size(b)) ./ reshape(values, count, 1, n);
    x = reshape(reshape(x, [], n) * second, size(x));
    for at = with_cancelled(hard, x, max(abs(x), [], 3))
        matrix = shifted_matrix(spectrum, scales(at), shifts(at));
        if is_transposed
            matrix = matrix.';
        end
        x(at, :, :) = solve_or_nan(matrix, reshape(b(min(at, end), :, :), [], n).').';
    end
    x = as_operands(x, spectrum.matrix, scales, shifts, b);
end

function y = shifted_forms(spectrum, scales, shifts, left, right)
    [values, hard] = shifted_values(spectrum, scales, shifts);
    terms = ((left * spectrum.vectors) .* (right * spectrum.inverse.')).';
    y = (1 ./ values) * terms;
    for at = with_cancelled(hard, y, (1 ./ abs(values)) * abs(terms))
        y(at, :) = sum(left.' .* solve_or_nan(shifted_matrix(spectrum, scales(at), shifts(at)), right.'), 1);
    end
    y = as_operands(y, spectrum.matrix, scales, shifts, left, right);
end

function y = shifted_det(spectrum, scales, shifts)
    [values, hard] = shifted_values(spectrum, scales, shifts);
    y = prod(sign(values), 2) .* exp(sum(log(abs(values)), 2));
    for at = hard
        y(at) = det(shifted_matrix(spectrum, scales(at), shifts(at)));
    end
    y = as_operands(y, spectrum.matrix, scales, shifts);
end

function y = shifted_log_abs_det(spectrum, scales, shifts)
    [values, hard] = shifted_values(spectrum, scales, shifts);
    y = sum(log(abs(values)), 2);
    for at = hard
        y(at) = lu_log_abs_det(lu_factors(shifted_matrix(spectrum, scales(at), shifts(at))));
    end
    y = as_operands(y, spectrum.matrix, scales, shifts);
end

function y = largest_inverse(spectrum, scales, shifts, one)
    if spectrum.condition < Inf
        y = peak(spectrum.condition ./ shifted_values(spectrum, scales, shifts), one);
    else
        probe = cos(reshape(0:numel(spectrum.values) - 1, 1, 1, []).^2);
        y = 2 * peak(shifted_solve(spectrum, scales, shifts, probe, 0), one);
    end
end

function a = jitter_in_norm(a, trial, one)
    noise = jitter(ones(size(a)), trial, 0) - 1;
    a = a + (a ~= 0) * peak(a, one) .* (noise + noise.');
end

function [values, hard] = shifted_values(spectrum, scales, shifts)
    % A row of eigenvalues for each matrix, and the places of those that have to be factorised by themselves.
    values = double(scales) .* spectrum.values + double(shifts);
    errors = eps * spectrum.condition * (abs(scales) * max(abs(spectrum.values)) + abs(shifts));
    hard = reshape(find(~(errors < 1e-8 * min(abs(values), [], 2))), 1, []);
end

function places = with_cancelled(hard, x, sizes)
    is_cancelled = abs(x) < 1e-9 * sizes & x ~= 0;
    places = reshape(union(hard, find(any(is_cancelled(:, :), 2))), 1, []);
end

function y = shifted_matrix(spectrum, scale, shift)
    y = scale * spectrum.matrix + shift * full(eye(size(spectrum.matrix)));
end

function y = as_operands(y, varargin)
    % Real if they all are, and single if one of them is.
    if all(cellfun(@isreal, varargin))
        y = real(y);
    end
    if any(cellfun(@(x) isa(x, 'single'), varargin))
        y = single(y);
    end
end
