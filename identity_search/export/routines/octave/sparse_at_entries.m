function y = sparse_at_entries(x, S)
    x = reshape(x, [prod(S.shape), size(x, 3:ndims(x) + 1)]);
    y = reshape(x(S.rows + S.shape(1) * (S.columns - 1), :), [numel(S.rows), size(x, 2:ndims(x))]);
end
