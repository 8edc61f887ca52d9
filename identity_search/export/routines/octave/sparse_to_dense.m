function x = sparse_to_dense(S)
    x = zeros(prod(S.shape), prod(size(S.values, 2:ndims(S.values))), class(S.values));
    x(S.rows + S.shape(1) * (S.columns - 1), :) = S.values(:, :);
    x = reshape(x, [S.shape, size(S.values, 2:ndims(S.values))]);
end
