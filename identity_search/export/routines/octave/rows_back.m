function y = rows_back(x, order)
    % Undo rows_at(x, order).
    [~, inverse] = sort(order, 1);
    y = rows_at(x, inverse - 1);
end
