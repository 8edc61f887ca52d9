function [order, reach] = sorted_prefixes(relation, u, v, varargin)
    % An order of the j in which each i is related to the first few, and how many they are. With a further pair of
    % keys, the j whose key is less than the i's come first, and count too.
    [u, v] = key_codes(u, v);
    if relation(1) == '>'
        [u, v] = deal(-u, -v);
    end
    [u, v] = joint_codes(varargin{:}, u, v);
    order = ranking_of(u);
    merged = ranking_of(cat(1, u, v + numel(relation) - 1.5));
    reach = along(rows_back(cumsum(merged < size(u, 1), 1), merged), 1, size(u, 1) + (1:size(v, 1)));
end
