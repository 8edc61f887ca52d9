function x = sparse_native(S)
    x = sparse(S.rows, S.columns, double(S.values), S.shape(1), S.shape(2));
end
