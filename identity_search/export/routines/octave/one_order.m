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
