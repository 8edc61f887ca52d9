function groups = equal_groups(varargin)
    % For each j and each i the number of its group. Batches share no group.
    [u, v] = joint_codes(varargin{:});
    lanes = with_rows(u, 1);
    batch = reshape(1:prod(lanes), lanes);
    [groups.u, groups.v] = joint_codes(u, v, batch + 0 * u, batch + 0 * v);
end
