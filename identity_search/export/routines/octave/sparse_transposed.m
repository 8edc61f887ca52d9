function S = sparse_transposed(S)
    [S.rows, S.columns, S.shape] = deal(S.columns, S.rows, S.shape([2, 1]));
end
