% Folds by any monoid. An element is a cell of parts, the first of which tells whether it has any entries.

function y = maxima(routine, x, mask, ~, varargin)
    y = fold_parts(routine, @(a, b) {larger(a{1}, b{1})}, @(a) a{1}, 0, {x}, mask, varargin);
end

function y = minima(routine, x, mask, ~, varargin)
    y = fold_parts(routine, @(a, b) {smaller(a{1}, b{1})}, @(a) a{1}, 0, {x}, mask, varargin);
end

function y = places_of_maxima(routine, x, mask, ~, varargin)
    y = fold_parts(routine, @(a, b) first_winner(@gt, a, b), @(a) a{2}, 0, {x, (0:size(x, 1) - 1).'}, mask, varargin);
end

function y = places_of_minima(routine, x, mask, ~, varargin)
    y = fold_parts(routine, @(a, b) first_winner(@lt, a, b), @(a) a{2}, 0, {x, (0:size(x, 1) - 1).'}, mask, varargin);
end

function y = products(routine, x, mask, ~, varargin)
    % On mantissas and exponents, so that a product is in range wherever its value is.
    join = @(a, b) split_exponent(a{1} .* b{1}, a{2} + b{2});
    y = fold_parts(routine, join, @(a) times_two_to(a{:}), 1, split_exponent(x, 0), mask, varargin);
end

function winner = first_winner(beats, a, b)
    % Of two pairs of a key and a place. A NaN beats every number.
    is_ahead = @(u, v) beats(u, v) | (isnan(u) & ~isnan(v));
    wins = is_ahead(b{1}, a{1}) | (~is_ahead(a{1}, b{1}) & b{2} < a{2});
    winner = {choose_where(wins, b{1}, a{1}), choose_where(wins, b{2}, a{2})};
end

function parts = split_exponent(x, more)
    exponent = floor(log2(choose_where(x ~= 0 & isfinite(x), abs(x), 1)));
    parts = {times_two_to(x, -exponent), exponent + more};
end

function y = times_two_to(x, exponent)
    % In two steps, since the power alone may be out of range.
    most = -2 * log2(realmin(class(x)));
    exponent = min(max(exponent, -most), most);
    y = x .* 2.^floor(exponent / 2) .* 2.^ceil(exponent / 2);
end

function y = fold_parts(routine, join, finish, empty, parts, mask, rest)
    if isempty(mask)
        mask = true;
    end
    shape = joint_size(size(parts{1}), size(mask));
    parts = cellfun(@(x) repeat_to(x, shape), [{mask}, parts], 'UniformOutput', false);
    total = routine(@(a, b) join_present(join, a, b), parts, rest{:});
    y = choose_where(total{1}, finish(total(2:end)), empty);
end

function total = join_present(join, a, b)
    pick = @(both, one, other) choose_where(a{1} & b{1}, both, choose_where(a{1}, one, other));
    total = [{a{1} | b{1}}, cellfun(pick, join(a(2:end), b(2:end)), a(2:end), b(2:end), 'UniformOutput', false)];
end

function total = run_folds(join, parts, low, high)
    % Of the rows from each low up to its high, counted from 0: at most two blocks of each length 1, 2, 4, ...
    each = @(change, cells) cellfun(change, cells, 'UniformOutput', false);
    parts = each(@(x) pad_rows(x, 0, 1), parts);
    total = each(@(x) rows_at(x, 0 * (low + high)), parts);
    total{1} = false(size(total{1}));
    while any(reshape(low < high, [], 1))
        for side = {low, high; low, high - 1}
            is_taken = low < high & mod(side{1}, 2) == 1;
            block = each(@(x) rows_at(x, side{2} .* is_taken), parts);
            block{1} = block{1} & is_taken;
            total = join(total, block);
        end
        [low, high, n] = deal(ceil(low / 2), floor(high / 2), size(parts{1}, 1));
        parts = join(each(@(x) along(x, 1, 1:2:n - 1), parts), each(@(x) along(x, 1, 2:2:n), parts));
    end
end

function total = whole_folds(join, parts, count)
    [parts, shapes] = cellfun(@(x) merged_axes(x, count), parts, 'UniformOutput', false);
    total = cellfun(@reshape, run_folds(join, parts, 0, size(parts{1}, 1)), shapes, 'UniformOutput', false);
end

function total = folds_before(join, parts, start, count)
    total = window_folds(join, parts, -count, start, count);
end

function total = folds_from(join, parts, start, count)
    total = window_folds(join, parts, start, size(parts{1}, 1), count);
end

function total = window_folds(join, parts, low, high, count)
    n = size(parts{1}, 1);
    total = run_folds(join, parts, counts_before(n, low, 1, count), counts_before(n, high, 1, count));
end

function total = band_folds(join, parts, band)
    total = run_folds(join, cellfun(@(x) rows_at(x, band.order), parts, 'UniformOutput', false), band.low, band.high);
end

function total = order_folds(join, parts, prefixes)
    band = struct('order', prefixes.order, 'low', prefixes.reach - prefixes.counts, 'high', prefixes.reach);
    total = band_folds(join, parts, band);
end

function total = group_folds(join, parts, groups)
    total = order_folds(join, parts, group_prefixes(groups));
end

function total = dominance_folds(join, parts, halvings)
    levels = numel(halvings.splits);
    parts = cellfun(@(x) pad_rows(rows_at(x, halvings.order), 0, 2^levels - size(x, 1)), parts, 'UniformOutput', false);
    total = run_folds(join, parts, 0 * halvings.counts, 0);
    for level = 1:levels
        parts = cellfun(@(x) rows_at(x, halvings.splits{level}), parts, 'UniformOutput', false);
        for ends = halvings.ends{level}
            starts = max(ends{1} - 1 - mod(ends{1} - 1, 2^(levels - level)), 0);
            total = join(total, run_folds(join, parts, starts, ends{1}));
        end
    end
end

function y = nonempty(has_terms, y)
    if ~all(has_terms(:))
        error('fast:size', 'a maximum or a minimum is taken of no entries');
    end
    y = y + 0 * has_terms;
end
