function S = sparse_product(first, second)
    S = sparse_input(sparse_native(first) * sparse_native(second), first.values);
end
