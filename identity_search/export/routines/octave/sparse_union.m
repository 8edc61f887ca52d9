function S = sparse_union(first, second)
    S = sparse_input(sparse_native(sparse_holding(1, first)) + sparse_native(sparse_holding(1, second)), 1);
end
