% Sums under one order, by a sort and a running sum, and under two, by a dominance sum.

function [order, reach] = sorted_prefixes(relation, u, v, varargin)
    % An order of the j in which each i is related to the first few, and how many they are. With a further pair of
    % keys, the j whose key is less than the i's come first, and count too.
    [u, v] = key_codes(u, v);
    if relation(1) == '>'
        [u, v] = deal(-u, -v);
    end
    [u, v] = joint_codes(varargin{:}, u, v);
    order = ranking_of(u);
    takes_ties = relation(end) == '=';
    merged = ranking_of(cat(1, u, v - 0.5 + takes_ties));  % the codes are integers, so a half settles every tie
    reach = along(rows_back(cumsum(merged < size(u, 1), 1), merged), 1, size(u, 1) + (1:size(v, 1)));
end

function prefixes = one_order(relation, u, v, varargin)
    % Prepare the comparison of u(j) with v(i), within the groups of any further pairs of keys.
    prefixes.groups = zeros(size(u, 1), 1);
    if isempty(varargin)
        [prefixes.order, prefixes.reach] = sorted_prefixes(relation, u, v);
        prefixes.counts = prefixes.reach;
    else
        [of_u, of_v] = joint_codes(varargin{:});
        [prefixes.order, reach] = sorted_prefixes(relation, u, v, of_u, of_v);
        [~, skipped] = sorted_prefixes('<', of_u, of_v);
        prefixes.counts = reach - skipped;
        prefixes.reach = reach .* (prefixes.counts > 0);
        prefixes.groups = rows_at(of_u, prefixes.order);
    end
end

function counts = order_counts(prefixes)
    counts = prefixes.counts;
end

function y = order_sums(prefixes, x)
    x = rows_at(x, prefixes.order);
    if any(prefixes.groups(:))
        totals = run_totals(x, 0, prefixes.groups);
    else
        totals = prefix_totals(x);
    end
    y = rows_at(totals, prefixes.reach);
end

function y = order_exponentials(prefixes, x, a, b)
    % With each term times exp(a(i) + b(j)).
    y = exponential_totals(rows_at(x, prefixes.order), a, rows_at(b, prefixes.order), prefixes.reach, prefixes.groups);
end

function halvings = two_orders(is_weighted, relation, u, v, other, more_u, more_v, varargin)
    % Prepare two orders, within the groups of any further pairs of keys.
    [ascending, descending] = deal({});
    if ~isempty(varargin)  % only its own group comes first both in ascending and in descending order
        [of_u, of_v] = joint_codes(varargin{:});
        [ascending, descending] = deal({of_u, of_v}, {-of_u, -of_v});
    end
    [first, reach] = sorted_prefixes(relation, u, v, ascending{:});
    [second, stop] = sorted_prefixes(other, more_u, more_v, descending{:});
    halvings = halve_blocks(is_weighted, first, {reach}, second, stop);
end

function halvings = three_orders(is_weighted, relation, u, v, other, ~, other_v, third, more_u, more_v, varargin)
    % Prepare two bounds on the key u together with a third order.
    band = one_band([relation, ' ', other], u, v, other_v, varargin{:});
    [second, stop] = sorted_prefixes(third, more_u, more_v);
    halvings = halve_blocks(is_weighted, band.order, {band.high, band.low - 1}, second, stop);
end

function halvings = halve_blocks(is_weighted, first, bounds, second, stop)
    % A wavelet tree. The j are in the first order, in blocks that are halved again and again, and within each block in
    % the second order. Each i takes the beginnings of the blocks before its first bound, and after any second one.
    n = size(first, 1);
    digits = nextpow2(n + 2);
    held = rows_at(rows_back((0:n - 1).', first), second);
    held = cat(1, held, repeat_to((n:2^digits - 1).', with_rows(held, 1)));
    counts = 0 * (bounds{1} + stop);
    [starts, stops] = deal({counts, counts}, {stop, stop});
    middle = 2^(digits - 1);
    halvings = struct('order', second, 'splits', {{}}, 'ends', {{}});
    for digit = 2.^(digits - 1:-1:0)
        is_high = mod(floor(held / digit), 2);
        lower = cumsum(pad_rows(1 - is_high, 1, 0), 1);
        split = ranking_of(is_high);
        held = rows_at(held, split);
        is_apart = isscalar(bounds) | floor(bounds{1} / digit / 2) ~= floor(bounds{end} / digit / 2);
        ends = {};
        for side = 1:numel(bounds)
            passes = mod(floor(bounds{side} / digit), 2);
            low_stop = rows_at(lower, stops{side});
            halves = {low_stop, middle + stops{side} - low_stop};
            found = (halves{side} - starts{side} / 2 - (side - 1) * middle) .* (is_apart & passes == 2 - side);
            counts = counts + found;
            ends{side} = halves{side} .* (found > 0);
            starts{side} = starts{side} / 2 + passes * middle;
            stops{side} = low_stop + passes .* (halves{2} - low_stop);
        end
        if is_weighted
            halvings.splits{end + 1} = split;
            halvings.ends{end + 1} = ends;
        end
    end
    halvings.counts = counts;
end

function counts = dominance_counts(halvings)
    counts = halvings.counts;
end

function y = dominance_sums(halvings, x)
    middle = 2^(numel(halvings.splits) - 1);
    held = pad_rows(rows_at(x, halvings.order), 0, 2 * middle - size(x, 1));
    y = 0;
    for level = 1:numel(halvings.splits)
        held = rows_at(held, halvings.splits{level});
        totals = pad_rows(reshape(cumsum(reshape(held, middle / 2^(level - 1), []), 1), size(held)), 1, 0);
        for ends = halvings.ends{level}
            y = y + rows_at(totals, ends{1});
        end
    end
end
