function S = sparse_input(x, one)
    % The stored entries as lists, which unlike a sparse matrix can hold zeros, singles and further axes.
    [rows, columns, values] = find(x);
    S = struct('rows', rows(:), 'columns', columns(:), 'values', cast(values(:), class(one)), 'shape', size(x));
    S.came_dense = ~issparse(x);
end
