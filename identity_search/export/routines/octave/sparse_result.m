function x = sparse_result(S, varargin)
    % A sparse matrix, unless every sparse input came as a full one.
    if all(cellfun(@(given) given.came_dense, varargin))
        x = sparse_to_dense(S);
    else
        x = sparse_native(S);
    end
end
