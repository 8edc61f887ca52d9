function order = ranking_of(key)
    % The places that sort each column, counted from 0.
    [~, order] = sort(finite_key(key), 1);
    order = order - 1;
end
