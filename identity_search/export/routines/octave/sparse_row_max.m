function y = sparse_row_max(S)
    y = cast(full(max(sparse_native(S), [], 2)), class(S.values));
    y(S.rows(isnan(S.values))) = NaN;
end
