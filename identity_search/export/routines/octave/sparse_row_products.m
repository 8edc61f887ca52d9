function y = sparse_row_products(u, v, S)
    % u * v.' at the stored entries, a column of each at a time.
    y = zeros(size(S.rows), class(u));
    for k = 1:size(u, 2)
        y = y + u(S.rows, k) .* v(S.columns, k);
    end
end
