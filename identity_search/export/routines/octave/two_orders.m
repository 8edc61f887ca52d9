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
    held = cat(1, held, repeated_to((n:2^digits - 1).', with_rows(held, 1)));
    [counts, start] = deal(0 * (reach + stop));
    middle = 2^(digits - 1);
    halvings = struct('order', second, 'splits', {{}}, 'ends', {{}});
    for digit = 2.^(digits - 1:-1:0)
        is_high = mod(floor(held / digit), 2);
        passes = mod(floor(reach / digit), 2);
        low_stop = rows_at(cumsum(padded(1 - is_high, 1, 0), 1), stop);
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
