function y = sparse_looked_up(source, S)
    % The entries of the source at those that S stores.
    [is_stored, place] = ismember(S.rows + S.shape(1) * S.columns, source.rows + S.shape(1) * source.columns);
    y = zeros(size(S.rows), class(source.values));
    y(is_stored) = source.values(place(is_stored));
end
