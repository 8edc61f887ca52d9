function y = sparse_at_rows(x, S)
    y = reshape(x(S.rows, :), [numel(S.rows), size(x, 2:ndims(x))]);
end
