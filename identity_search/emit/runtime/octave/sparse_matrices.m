% The steps of ops.sparse, on lists of stored entries.

function S = sparse_input(x, one)
    % The stored entries as lists, which unlike a sparse matrix can hold zeros, singles and further axes.
    [rows, columns, values] = find(x);
    S = struct('rows', rows(:), 'columns', columns(:), 'values', cast(values(:), class(one)), 'shape', size(x));
    S.came_dense = ~issparse(x);
end

function x = sparse_native(S)
    x = sparse(S.rows, S.columns, double(S.values), S.shape(1), S.shape(2));
end

function y = sparse_at_entries(x, S)
    x = reshape(x, [prod(S.shape), size(x, 3:ndims(x) + 1)]);
    y = reshape(x(S.rows + S.shape(1) * (S.columns - 1), :), [numel(S.rows), size(x, 2:ndims(x))]);
end

function y = sparse_at_rows(x, S)
    y = reshape(x(S.rows, :), [numel(S.rows), size(x, 2:ndims(x))]);
end

function S = sparse_with_values(values, S)
    S.values = values;
end

function y = sparse_lookup(source, S)
    % The entries of the source at those that S stores.
    [is_stored, place] = ismember(S.rows + S.shape(1) * S.columns, source.rows + S.shape(1) * source.columns);
    y = zeros(size(S.rows), class(source.values));
    y(is_stored) = source.values(place(is_stored));
end

function S = sparse_product(first, second)
    S = sparse_input(sparse_native(first) * sparse_native(second), first.values);
end

function sparse_require_property(x, name, declared)
    % Floats may miss symmetry by rounding: by half of their digits.
    switch declared
        case 'symmetric'
            holds = abs(nonzeros(x - x.')) <= sqrt(eps(class(x))) * max([0; abs(nonzeros(x))]);
        case 'hollow'
            holds = nnz(diag(x)) == 0;
        otherwise
            holds = nonzeros(x) == 1;
    end
    if ~all(holds)
        error('fast:property', '%s is declared %s, but it is not', name, declared);
    end
end

function sparse_require_real(x, name)
    require_real(nonzeros(x), name);
end

function x = sparse_result(S, varargin)
    % A sparse matrix, unless every sparse input came as a full one.
    if all(cellfun(@(given) given.came_dense, varargin))
        x = sparse_to_dense(S);
    else
        x = sparse_native(S);
    end
end

function y = sparse_row_max(S)
    y = cast(full(max(sparse_native(S), [], 2)), class(S.values));
    y(S.rows(isnan(S.values))) = NaN;
end

function y = sparse_row_min(S)
    y = -sparse_row_max(sparse_with_values(-S.values, S));
end

function y = sparse_row_products(u, v, S)
    % u * v.' at the stored entries, a column of each at a time.
    y = zeros(size(S.rows), class(u));
    for k = 1:size(u, 2)
        y = y + u(S.rows, k) .* v(S.columns, k);
    end
end

function y = sparse_row_sums(S)
    y = sparse_times_dense(sparse_transpose(sparse_selection(S.rows - 1, S.shape(1), 1)), S.values);
end

function S = sparse_selection(places, count, one)
    S = sparse_input(sparse(1:numel(places), places + 1, 1, numel(places), count), one);
end

function y = sparse_times_dense(S, x)
    y = full(sparse_native(S) * double(x(:, :)));
    y = cast(reshape(y, [S.shape(1), size(x, 2:ndims(x))]), class(x));
end

function x = sparse_to_dense(S)
    x = zeros(prod(S.shape), prod(size(S.values, 2:ndims(S.values))), class(S.values));
    x(S.rows + S.shape(1) * (S.columns - 1), :) = S.values(:, :);
    x = reshape(x, [S.shape, size(S.values, 2:ndims(S.values))]);
end

function S = sparse_transpose(S)
    [S.rows, S.columns, S.shape] = deal(S.columns, S.rows, S.shape([2, 1]));
end

function S = sparse_union(first, second)
    S = sparse_input(sparse_native(sparse_with_values(1, first)) + sparse_native(sparse_with_values(1, second)), 1);
end

function values = sparse_values(S)
    values = S.values;
end
