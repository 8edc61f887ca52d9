function S = sparse_holding(values, S)
    S.values = values;
end
