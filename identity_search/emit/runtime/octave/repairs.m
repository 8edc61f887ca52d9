% Filter and repair: finding the entries of a fast form that cannot be trusted, and computing them again.
% The steps and the limits are those of shared/repairs.py, which gives the reasons.

function y = peak(x, one)
    % The largest magnitude. It is NaN if an entry is.
    y = peak_without_nan(x, one);
    if any(isnan(x(:)))
        y = NaN * one;
    end
end

function y = peak_without_nan(x, one)
    y = one * isfloat(x) * double(full(max([0; abs(x(:))])));
end

function y = magnitudes(x, one)
    y = abs(x);
end

function y = norm_of(x, one)
    y = one * norm(x(~isnan(x)));
end

function y = nan_if_negative(x, one)
    y = one * (0 / ~any(x(:) < 0));
end

function y = nan_if_near_ties(one, extent, varargin)
    % Whether keys lie on a grid, where the rounding of their sums decides the ties. Each comes with its rows.
    [keys, marks] = deal([]);
    for at = 1:2:numel(varargin)
        terms = as_float(reshape(varargin{at + 1}, numel(varargin{at}), []));
        keys = [keys; as_float(varargin{at}(:))];
        marks = [marks; sum(terms .* cos(0:size(terms, 2) - 1), 2)];
    end
    [keys, order] = sort(keys);
    roundoff = eps(class(keys));
    [gaps, noise] = deal(diff(keys), 2 * roundoff * extent);
    are_whole = cellfun(@(x) all(x(:) == round(x(:))), varargin);
    is_exact = noise < 1 && any(are_whole(1:2:end)) && all(are_whole(2:2:end));
    ties = nnz(gaps <= noise & (gaps > 0 | diff(marks(order)) ~= 0));
    by_chance = nnz(gaps > noise & gaps <= noise * roundoff^-0.25);
    y = one * (0 / (is_exact || ties <= by_chance || (by_chance > 0 && roundoff > 1e-10)));
end

function y = underflow_floor(growth, one)
    % 0 unless the factors beside one that underflows could bring it back far into the range of floats.
    tiny = realmin(class(one));
    y = (growth > tiny^-0.25) * growth * (tiny / eps(class(one)));
end

function x = widen(x, one)
    if isstruct(x)  % a sparse matrix
        x.values = widen(x.values, one);
    elseif isfloat(x)
        x = double(x);
    end
end

function x = key_as_number(x, one)
    x = as_float(x);
end

function bound = bind_routine(routine, varargin)
    first = varargin;
    bound = @(varargin) routine(first{:}, varargin{:});
end

function route = safe_route(typed, fast_work, fixed_work, entry_work, traits, varargin)
    % The formula as typed, which takes the places of some entries; and what decides whether to use it.
    if isempty(typed)
        fixed_work = Inf;
    end
    route = struct('typed', typed, 'fast_work', fast_work, 'fixed_work', fixed_work, 'entry_work', entry_work);
    route.traits = strsplit(traits);
    route.inputs = varargin(cellfun(@isfloat, varargin));
end

function y = tolerance_of(one)
    % The relative error that is allowed. It leaves a margin, below 1e-6 and 1e-3, for the steps that follow.
    y = 1e-9;
    if isa(one, 'single')
        y = 1e-4;
    end
end

function lost = lost_entries(value, magnitude, condition, loss)
    lost = ~(isfinite(value) & abs(value) >= abs(magnitude) / loss & condition <= loss);
end

function value = repair_digits(value, magnitude, condition, one, again, terms, route)
    % Each entry that overflowed, met a NaN or kept too few digits is computed again: as typed, or in double precision.
    loss = tolerance_of(one) / eps(class(one));
    lost = doubtful_entries(value, magnitude, condition, loss, terms, route, route.fast_work);
    if is_costly(lost, route)
        [better, magnitude, condition] = again(1);
        lost = doubtful_entries(better, magnitude, condition, tolerance_of(one) / eps, terms, route, Inf);
        if is_costly(lost, route) && are_exact_integers(magnitude, 1, route)
            lost = lost & ~isfinite(better);
        end
        if typed_work(lost, route) > 1e11
            lost = lost & lost_entries(better, magnitude, condition, 10 * tolerance_of(one) / eps);
        end
        value = cast(better, class(value));
    end
    value = redo_as_typed(value, lost, route, 'loses digits, overflows or meets a NaN');
end

function lost = doubtful_entries(value, magnitude, condition, loss, terms, route, spare_work)
    % Those that are lost, but for any that are NaN as typed too, or that are small beside their own terms.
    lost = lost_entries(value, magnitude, condition, loss);
    is_spoilt = isnan(condition) && ismember('selects', route.traits);
    is_local = (ismember('local', route.traits) && ~is_spoilt) || isempty(route.typed);
    if is_costly(lost, route) && is_local && holds_only_nan(route.inputs)
        lost = lost & ~isnan(value);
    end
    if ~isempty(terms) && is_costly(lost, route) && 1000 * nnz(lost) < spare_work + 1e5
        sizes = abs(value);
        sizes(lost) = reshape(sizes(lost), [], 1) + at_marked_places(terms, lost);
        lost = lost & lost_entries(sizes, magnitude, condition, loss);
    end
end

function value = repair_jumps(value, left, right, one, route)
    % Each entry as typed at which the two sides are within their errors of each other.
    is_near = abs(left - right) < 2 * tolerance_of(one) * abs(left);
    if nnz(is_near) > numel(right) * ismember('winners', route.traits) && ~ismember('kink', route.traits) && ~are_exact_integers(abs(left), one, route)
        value = redo_as_typed(value, repeat_to(is_near, size(value)), route, 'comes within rounding of a tie');
    end
end

function value = redo_as_typed(value, lost, route, reason)
    persistent has_warned
    if ~any(lost(:))
        return
    end
    if ismember('inner', route.traits)
        value(lost) = NaN;
        return
    end
    if typed_work(lost, route) > 1e11
        error('fast:reach', 'the fast form %s on these inputs, and the formula as typed is out of reach', reason);
    end
    if is_costly(lost, route) && isempty(has_warned)
        has_warned = true;
        warning('fast:fallback', 'the fast form %s on these inputs, so it falls back on the formula as typed', reason);
    end
    value(lost) = at_marked_places(route.typed, lost);
end

function entries = at_marked_places(routine, marks)
    % A routine takes the places along each of its axes, counted from 0. It ignores any further ones.
    places = cell(1, 8);
    [places{:}] = ind2sub([size(marks), ones(1, 8 - ndims(marks))], find(marks(:)));
    places = cellfun(@(each) each - 1, places, 'UniformOutput', false);
    entries = routine(places{:});
end

function work = typed_work(lost, route)
    work = 0;
    if any(lost(:))
        work = route.fixed_work + nnz(lost) * route.entry_work;
    end
end

function y = is_costly(lost, route)
    y = typed_work(lost, route) > route.fast_work + 1e5;
end

function y = holds_only_nan(inputs)
    % Whether some entry is NaN and none is infinite, so that a NaN in the result is no overflow.
    y = any(cellfun(@(x) any(isnan(x(:))), inputs)) && ~any(cellfun(@(x) any(isinf(x(:))), inputs));
end

function y = are_exact_integers(magnitude, one, route)
    % Whether the form only adds and multiplies integers that these floats hold.
    are_small = all(abs(magnitude(:)) < 1 / eps(class(one)));
    y = ismember('integral', route.traits) && are_small && all(cellfun(@(x) all(x(:) == round(x(:))), route.inputs));
end

function y = in_tiles(rows_at, count, width, one)
    % All the rows, of which each takes so many entries in memory while it is made.
    step = max(1, floor(2^18 / max(width, 1)));
    tiles = arrayfun(@(start) rows_at((start:min(start + step, count) - 1).'), 0:step:max(count, 1) - 1, 'UniformOutput', false);
    y = cat(1, tiles{:});
end
