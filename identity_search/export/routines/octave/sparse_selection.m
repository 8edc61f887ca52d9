function S = sparse_selection(places, count, one)
    S = sparse_input(sparse(1:numel(places), places + 1, 1, numel(places), count), one);
end
