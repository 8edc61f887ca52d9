function shape = with_rows(x, count)
    % The size of x, with another number of rows.
    shape = size(x);
    shape(1) = count;
end
