function c = pages(a, b)
    % The matrix product of each page of a with the same page of b.
    c = zeros(size(a, 1), size(b, 2), size(a, 3), class(a));
    for page = 1:size(a, 3)
        c(:, :, page) = a(:, :, page) * b(:, :, page);
    end
end
