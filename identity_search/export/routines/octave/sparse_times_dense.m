function y = sparse_times_dense(S, x)
    y = full(sparse_native(S) * double(x(:, :)));
    y = cast(reshape(y, [S.shape(1), size(x, 2:ndims(x))]), class(x));
end
