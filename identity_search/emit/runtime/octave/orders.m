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
    % A wavelet tree for two orders, within the groups of any further pairs of keys. The j are in the first key's
    % order, in blocks that are halved again and again, and within each block in the second key's order. What an i is
    % related to is then the beginning of at most one block of each size.
    [ascending, descending] = deal({});
    if ~isempty(varargin)  % only its own group comes first both in ascending and in descending order
        [of_u, of_v] = joint_codes(varargin{:});
        [ascending, descending] = deal({of_u, of_v}, {-of_u, -of_v});
    end
    [first, reach] = sorted_prefixes(relation, u, v, ascending{:});
    [second, stop] = sorted_prefixes(other, more_u, more_v, descending{:});
    n = size(u, 1);
    digits = nextpow2(n + 2);
    held = rows_at(rows_back((0:n - 1).', first), second);
    held = cat(1, held, repeat_to((n:2^digits - 1).', with_rows(held, 1)));
    [counts, start] = deal(0 * (reach + stop));
    middle = 2^(digits - 1);
    halvings = struct('order', second, 'splits', {{}}, 'ends', {{}});
    for digit = 2.^(digits - 1:-1:0)
        is_high = mod(floor(held / digit), 2);
        passes = mod(floor(reach / digit), 2);
        low_stop = rows_at(cumsum(pad_rows(1 - is_high, 1, 0), 1), stop);
        split = ranking_of(is_high);
        held = rows_at(held, split);
        found = (low_stop - start / 2) .* passes;
        counts = counts + found;
        start = start / 2 + passes * middle;
        stop = low_stop + passes .* (middle + stop - 2 * low_stop);
        if is_weighted
            halvings.splits{end + 1} = split;
            halvings.ends{end + 1} = low_stop .* (found > 0);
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
        low = along(held, 1, 1:middle);
        totals = reshape(cumsum(reshape(low, middle / 2^(level - 1), []), 1), size(low));
        y = y + rows_at(pad_rows(totals, 1, 0), halvings.ends{level});
    end
end
