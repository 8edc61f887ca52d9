function values = sparse_values(S)
    values = S.values;
end
