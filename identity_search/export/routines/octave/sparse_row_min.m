function y = sparse_row_min(S)
    y = -sparse_row_max(sparse_holding(-S.values, S));
end
