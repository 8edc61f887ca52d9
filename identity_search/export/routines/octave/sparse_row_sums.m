function y = sparse_row_sums(S)
    y = sparse_times_dense(sparse_transposed(sparse_selection(S.rows - 1, S.shape(1), 1)), S.values);
end
