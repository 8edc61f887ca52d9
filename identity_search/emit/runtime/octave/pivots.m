% The test of a form with inverses. The steps and the limits are those of shared/pivots.py, which gives the reasons.

function value = repair_pivots(value, magnitude, condition, one, again, varargin)
    % Each entry as typed that met a singular pivot or kept too few digits.
    routes = varargin;
    tolerance = max(tolerance_of(one), 1e-7 * ~ismember('compared', routes{1}.traits));
    lost = lost_entries(value, magnitude, condition, tolerance / eps(class(one)));
    better = value;
    if is_costly(lost, cheapest_route(lost, routes)) && isa(one, 'single')
        [better, magnitude, condition] = again(1, 0);
        lost = lost_entries(better, magnitude, condition, tolerance / eps);
        value = cast(better, class(value));
    end
    if is_costly(lost, cheapest_route(lost, routes)) && condition * eps <= tolerance
        errors = 0;
        for trial = 1:4
            errors = errors + abs(again(1, trial) - better) / 2;
        end
        lost = lost & ~(are_accurate(better, errors, tolerance) & isfinite(better));
        if typed_work(lost, cheapest_route(lost, routes)) > 1e9
            changes = (abs(again(1, -1) - better) + abs(again(1, -2) - better)) / 1000;
            are_few = 100 * nnz(lost & ~(errors <= 100 * changes)) < nnz(lost);
            lost = lost & ~(errors <= 100^(1 + are_few) * changes & isfinite(better));
        end
    end
    value = redo_as_typed(value, lost, cheapest_route(lost, routes), 'meets a singular pivot or is unstable');
end

function y = are_accurate(value, errors, tolerance)
    % One that is small by chance may use up the margin of the tolerance.
    rising = sort(abs(value(:)));
    is_in_margin = errors <= 10 * tolerance * abs(value) & errors <= tolerance / 10 * rising(floor(end / 2) + 1);
    y = errors <= tolerance * abs(value) | is_in_margin;
end

function route = cheapest_route(lost, routes)
    [~, at] = min(cellfun(@(each) typed_work(lost, each), routes));
    route = routes{at};
end

function x = jitter(x, trial, salt)
    if trial > 0
        x = shaken(x, 8, trial, salt);
    end
end

function x = jitter_given(x, trial, salt)
    if trial ~= 0
        x = shaken(x, 8 * 1000^(trial < 0), abs(trial), salt);
    end
end

function x = shaken(x, units, trial, salt)
    % By squares modulo a prime.
    places = mod(reshape(0:numel(x) - 1, size(x)) + 1009 * salt + 7919 * trial, 8191);
    x = x .* (1 + (mod(places.^2 * (2311 + 401 * trial), 8191) * 2 / 8191 - 1) * (units * eps));
end

function y = regular_inv(a)
    y = each_page(@page_inverse, size(a, 2), size(a, 1), a);
end

function y = page_inverse(a)
    % NaN for a matrix that is singular but for rounding. With two results, inv does not warn.
    [y, ~] = inv(a);
    y = y * (1 + 0 / (sum(sum(abs(a) .* abs(y.'))) < 1e-3 / eps(class(a))));
end

function y = solve_or_nan(a, b)
    y = each_page(@(left, right) page_inverse(left) * right, size(a, 2), size(b, 2), a, b);
end

function y = full_rank_inv(a, count, one)
    % Of X'X. It is NaN where pinv may take a singular value of X for 0, given the sum of X's two sizes.
    y = regular_inv(a);
    spread = abs(each_page(@trace, 1, 1, a) .* each_page(@trace, 1, 1, y));
    y = y .* (1 + 0 ./ (spread * (10 * max(count, 5) * eps(class(one)))^2 < 1));
end

function x = nan_unless_normal(x)
    x(abs(x) < realmin(class(x)) | isinf(x)) = NaN;
end

function y = largest_reciprocal(x, one)
    y = peak(1 ./ x, one);
end

function y = largest_norm(x, count, one)
    squares = reshape(abs(x).^2, prod(size(x, 1:count)), []);
    y = sqrt(peak([sum(squares, 1), realmin(class(one))], one));
end
