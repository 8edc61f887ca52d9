function y = group_sums(groups, x)
    shape = joint_size(size(groups.u), size(x));
    count = numel(groups.u) + numel(groups.v);
    lanes = [1, shape(2:end)];
    lanes(find(with_rows(groups.u, 1) ~= 1)) = 1;  % the weights' own axes
    offsets = count * reshape(0:prod(lanes) - 1, lanes);
    cells = groups.u + offsets;
    x = repeated_to(x, shape);
    totals = full(sparse(cells(:), 1, double(x(:)), count * prod(lanes), 1));
    asked = groups.v + offsets;
    y = cast(reshape(totals(asked), size(asked)), class(x));
end
